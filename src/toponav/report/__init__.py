"""What a run or `toponav show` leaves in --out."""
