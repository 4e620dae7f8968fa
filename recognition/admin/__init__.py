from recognition.admin import attempts, labels, people

__all__ = ["attempts", "labels", "people"]
