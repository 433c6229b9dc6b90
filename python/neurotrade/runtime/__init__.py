"""What every other part needs: errors, limits, progress and stored files."""
