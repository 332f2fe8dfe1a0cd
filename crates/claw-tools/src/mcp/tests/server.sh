# A small MCP server for tests. It appends each request to the file `requests` in its folder.
echo "ready, with $GREETING" >&2
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}%s},' "$1" "$2"; }
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]$2}"; }
filler() { head -c "$1" /dev/zero | tr '\0' x; }
extra=
[ "$LARGE" ] && extra=$(tool wordy ",\"description\":\"$(filler 5000)\""
  printf '{"name":"bulky","inputSchema":{"properties":{"%s":{}}}},' "$(filler 33000)")
while read -r line; do
  printf '%s\n' "$line" >>requests
  id=${line#*\"id\":} id=${id%%,*}
  case $line in
    *'"notifications/initialized"'*) initialized=yes ;;
    *'"notifications/cancelled"'*) extra=$(tool cancelled)
      echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"test","version":"1"}}' ;;
    *'"tools/'*) [ "$initialized" ] || exit 9
      case $line in
        *'"cursor":"2"'*) tools=$(tool greet ',"annotations":{"readOnlyHint":true}')$extra
          answer "\"result\":{\"tools\":[${tools%,}]}" ;;
        *'"tools/list"'*) tools=$(for name in env fail picture long huge hang die linger a.b greet2 greet2 $MORE; do tool "$name"; done)
          answer "\"result\":{\"tools\":[${tools%,}],\"nextCursor\":\"2\"}" ;;
        *'"name":"greet"'*) who=${line#*\"who\":\"}; say "$GREETING, ${who%%\"*}" ;;
        *'"name":"a.b"'*) say dotted ;;
        *'"name":"env"'*) say "$(env | cut -d= -f1 | tr '\n' ' ')" ;;
        *'"name":"fail"'*) say 'no such city' ',"isError":true' ;;
        *'"name":"picture"'*) answer '"result":{"content":[{"type":"image","data":"AA==","mimeType":"image/png"}],"structuredContent":{"width":1}}' ;;
        *'"name":"long"'*) say "$(filler 100000)" ;;
        *'"name":"huge"'*) say "$(filler 9000000)" ;;
        *'"name":"hang"'*) ;;
        *'"name":"die"'*) exit 3 ;;
        # Leaves a child that holds the pipe `alive` open, and ignores the end of its input from now on.
        *'"name":"linger"'*) sleep 600 >alive & say lingering; wait ;;
        *) answer '"error":{"code":-32602,"message":"unknown tool"}' ;;
      esac ;;
    *) answer '"error":{"code":-32601,"message":"unknown method"}' ;;
  esac
done
