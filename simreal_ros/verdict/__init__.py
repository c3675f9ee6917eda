"""What panels, trials and tables of scores establish about policies."""
