"""What panels, trials and tables of scores allow us to claim."""
