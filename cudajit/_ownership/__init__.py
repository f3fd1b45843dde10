"""The only place that frees anything. docs/ownership.md states its rules and defines its words."""
