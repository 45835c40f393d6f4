"""A64FX cycles from the instructions that really ran. docs/model.md has the method."""
