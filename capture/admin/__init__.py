from capture.admin import records, sensors

__all__ = ["records", "sensors"]
