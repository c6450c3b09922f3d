"""The tracking loop: targets, their state machine, localization and re-detection."""
