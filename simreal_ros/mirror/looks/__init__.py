"""How a bench looks, from a source's videos and its placed cameras."""
