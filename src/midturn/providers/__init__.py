"""The model APIs, their catalogue, and how a history is rendered for each."""
