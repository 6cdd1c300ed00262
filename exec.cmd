@rem npm passes a stop signal only to its shell, so scripts use `exec` to put the program in the shell's place.
@rem cmd.exe has no such command, and finds this file instead. On Windows, Ctrl+C reaches the program anyway.
@%*
