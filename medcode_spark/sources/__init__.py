"""Readers that turn a source's files into staged rows."""
