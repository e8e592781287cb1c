"""The canvas viewer: Python describes a scene, and the scripts in static/ draw it."""
