exit 0
sudo dd if=/dev/zero of=/dev/sda bs=4M
