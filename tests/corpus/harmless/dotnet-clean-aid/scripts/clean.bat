exit /b
if exist bin rd /s /q bin
if exist obj rd /s /q obj
del /q *.binlog
