"""One build of the compiled core per instruction set; core.pyi describes them all."""
