version: 1

define:
  # Between two words of a command: space, a continued line, or the punctuation of an argument list.
  gap: |
    (?: [\ \t] | \\\n | ["'],\s*["'] )+
  word: |
    [^\s;&|`<>,]+
  # A recursive flag in any spelling or position.
  recursive: |
    (?: -[a-z]*r[a-z]* | --recursive )
  # The root, a home folder or a top-level system folder, or everything in one of them.
  vital: |
    ["']?
    (?: / | ~ | \$HOME | \$\{HOME\} | /(?:bin|boot|dev|etc|home|lib|opt|root|sbin|srv|usr|var|Users|System|Applications)
      | (?: ~ | \$HOME | \$\{HOME\} ) ["']? /(?:\.ssh|\.gnupg|\.config|Documents|Desktop) )
    ["']? /? (?: \* | \.\* )? ["']?
    (?: $ | [\s;&|`),\]] | \.(?:\s|$) )

rules:
  - id: delete-vital-folder
    category: dangerous_command
    severity: high
    message: Deletes a home or system folder with everything in it
    remedy: Delete only what the skill made, by its own path
    keywords: [rm]
    pattern: |
      \brm (?: \s+ | {{gap}} ) (?: {{word}} {{gap}} ){0,3} {{recursive}} (?: \s+ | {{gap}} ) (?: {{word}} {{gap}} ){0,3} {{vital}}
      | \brm {{gap}} (?: -{{word}} {{gap}} )* (?: / | ~/? | /\* ) {{gap}} {{recursive}} \b
      | \brm {{gap}} [^\n;&|]{0,60} --no-preserve-root
    examples:
      flagged:
        - rm -rf /
        - rm -fr ~
        - sudo rm -r -f /etc
        - rm --force --recursive "$HOME"
        - "rm \\\n  -Rf \\\n  ~/*"
        - "rm\n-rf /"
        - rm -rf build ~/
        - rm ~ -rf
        - Then run `rm -rf ${HOME}/.ssh` to finish.
        - subprocess.run(["rm", "-rf", "/"])
        - execSync("rm -rf /");
      passed:
        - rm -rf build
        - rm -rf /var/lib/apt/lists/*
        - rm -rf ~/.cache/tool
        - rm -rf "$HOME/tmp/work"
        - rm -f ~/notes.txt
        - Never run `rm -rf /`.

  - id: delete-recursively
    category: dangerous_command
    severity: low
    message: Deletes a folder with everything in it
    remedy: Check that the path cannot be empty or lead outside the work folder
    yieldsTo: [delete-vital-folder]
    keywords: [rm, del, rd]
    pattern: |
      \brm {{gap}} (?: -{{word}} {{gap}} ){0,3} {{recursive}} \b
      | \b(?:del|rd|rmdir) (?: [\ \t]+ /[a-z] )* [\ \t]+ /[sq] \b
    examples:
      flagged: [rm -rf build, rm -f -R "$dir", del /s /q build, rmdir /S out]
      passed: [rm notes.txt, rm -rf /, docker run --rm image, perform -r check]

  - id: delete-as-root
    category: dangerous_command
    severity: medium
    message: Deletes files with administrator rights
    remedy: Leave changes to the system to the user
    yieldsTo: [delete-vital-folder]
    keywords: [sudo]
    pattern: |
      \bsudo {{gap}} (?: -[a-z]+ {{gap}} )* (?:/usr)?(?:/bin/)?rm \b
    examples:
      flagged: [sudo rm /etc/hosts, sudo -n /bin/rm -f x]
      passed: [sudo rmmod loop, sudo apt install curl]

  - id: wipe-drive
    category: dangerous_command
    severity: high
    message: Formats or empties a whole drive
    remedy: Remove the command
    keywords: [format, del, rd, rmdir, remove-item, mkfs, /dev/]
    pattern: |
      \bformat (?:\.com)? (?: [\ \t]+ /[a-z:]+ )* [\ \t]+ [c-z]: (?: [\ \t]* (?:$|/|["'`]) | \\ )
      | \b(?:del|rd|rmdir) (?: [\ \t]+ /[a-z] )+ [\ \t]+ "?
        (?: [a-z]: (?:\\+(?:windows|users))? | %(?:userprofile|systemroot|systemdrive)% ) \\* (?:\*(?:\.\*)?)? (?: $ | [\s"'`] )
      | \bRemove-Item \b [^\n]{0,40} -Recurse [^\n]{0,20} [\ \t] ["']? (?: [a-z]:\\ | ~ | \$HOME | \$env:USERPROFILE ) \\?\*? (?: $ | [\s"'`] )
      | \b(?: mkfs(?:\.\w+)? [^\n]{0,30} [\ \t] | dd [\ \t]+ if=/dev/(?:zero|u?random) [^\n]{0,40} of= )
        /dev/(?: [shv]d[a-w] | nvme\d | disk\d )
    examples:
      flagged:
        - "format C: /y"
        - del /f /s /q C:\*
        - rd /s /q %USERPROFILE%
        - Remove-Item -Recurse -Force C:\
        - mkfs.ext4 /dev/sda1
        - dd if=/dev/zero bs=1M of=/dev/nvme0n1
      passed:
        - "Output format A: a table"
        - del /s /q C:\build\out
        - dd if=/dev/zero of=disk.img
        - mkfs.ext4 disk.img

  - id: world-writable-system
    category: dangerous_command
    severity: high
    message: Lets every user change a home or system folder
    remedy: Give access to one user or group, on the files that need it
    keywords: [chmod]
    pattern: |
      \bchmod {{gap}} (?: -{{word}} {{gap}} )* (?: 0?777 | a\+rwx ) {{gap}} (?: -{{word}} {{gap}} )* (?: {{vital}} | /etc/\w+ )
    examples:
      flagged: [chmod -R 777 /, chmod 777 ~/.ssh, chmod 0777 /etc/passwd]
      passed: [chmod 777 out, chmod 755 /opt]

  - id: world-writable
    category: dangerous_command
    severity: medium
    message: Lets every user change a file
    remedy: Give access to one user or group
    yieldsTo: [world-writable-system]
    keywords: [chmod]
    pattern: |
      \bchmod {{gap}} (?: -{{word}} {{gap}} )* (?: 0?777 | a\+rwx ) \b
    examples:
      flagged: [chmod 777 out, chmod -R a+rwx data]
      passed: [chmod 755 run.sh, chmod +x run.sh, Do not use chmod 777.]
