"""The basics that all other folders use: errors, limits, progress and stored files."""
