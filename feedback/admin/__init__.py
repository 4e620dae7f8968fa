from feedback.admin import cases, learning, quality, revisions

__all__ = ["cases", "learning", "quality", "revisions"]
