"""What is asked: options, messages, prompts, tools, schemas and constraints."""
