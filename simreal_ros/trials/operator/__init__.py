"""What the person at the bench sees and answers, on a page or in the terminal."""
