from enrollment.admin import collections, people, records

__all__ = ["collections", "people", "records"]
