"""Writes models as other tools do."""
