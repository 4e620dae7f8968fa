"""The measurements behind `./run bench` and `./run replay`. They are not in the wheel."""
