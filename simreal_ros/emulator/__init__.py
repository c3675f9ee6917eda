"""A virtual rig behind a pty. Its results are never evidence about hardware."""
