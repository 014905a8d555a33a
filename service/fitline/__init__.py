"""A REST service for regression."""
