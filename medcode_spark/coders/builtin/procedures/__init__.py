"""Builds ICD-10-PCS codes for the procedures that a note says were done in this encounter."""

from medcode_spark.coders.builtin.procedures.books import compile_procedures
from medcode_spark.coders.builtin.procedures.linker import ProcedureLinker, ProcedureMention

__all__ = ["ProcedureLinker", "ProcedureMention", "compile_procedures"]
