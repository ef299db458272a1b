"""Reasons to doubt a call whose values all have evidence."""
