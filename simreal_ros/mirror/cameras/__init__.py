"""A bench's cameras, recovered from a source's videos and joints."""
