"""Tables and documents, in and out, for every command."""
