"""Tasks keep a user's examples, and answer new texts from the model's hidden states."""
