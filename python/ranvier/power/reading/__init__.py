"""Readers for tables as utilities and spreadsheets write them, and for relay records."""

from ranvier.power.reading.relay import read_comtrade
from ranvier.power.reading.table import read_table, read_text_table

__all__ = ["read_comtrade", "read_table", "read_text_table"]
