"""The scripted motions that built-in policies and the scripted reset are made of."""
