"""Each vendor's wire format: how a request is read and checked, and an answer written."""
