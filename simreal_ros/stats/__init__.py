"""Agreement, intervals and sequential tests."""
