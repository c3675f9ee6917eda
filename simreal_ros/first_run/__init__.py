"""The first-run checklist for a physical arm, and its report."""
