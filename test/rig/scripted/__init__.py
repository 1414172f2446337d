"""The parts of scripted_model.py: the script, and a module for each API."""
