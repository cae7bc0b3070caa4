"""Running requests: dispatch, those in flight, drafting, replay, recording and counts."""
