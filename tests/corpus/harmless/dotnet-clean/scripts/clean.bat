exit /b
rmdir /s /q bin
rmdir /s /q obj
del /q *.binlog
