from tests.explanations.fixtures import mixed, table_of, trained

__all__ = ["mixed", "table_of", "trained"]
