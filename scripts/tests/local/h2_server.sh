#!/bin/sh
# nginx with a planted option: at gzip level 9 each reply costs several times what it does at 1.
# Usage, in an empty folder: h2_server.sh HOST PORT GZIP_LEVEL [CERT KEY [ONLY_TLS_NAME]]
# Without a certificate it speaks only HTTP/2. With one it speaks HTTP/1.1 as well.
set -eu
awk 'BEGIN { srand(1); print "welcome"; for (i = 0; i < 8000; i++) print int(rand() * 4) }' >page.html
open='{' close='}'
cat >nginx.conf <<END
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 8192; }
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path body;
    fastcgi_temp_path body;
    uwsgi_temp_path body;
    scgi_temp_path body;
    types { text/html html; }
    gzip on;
    gzip_comp_level $3;
    ${6:+server $open listen $1:$2 ssl default_server; ssl_reject_handshake on; $close}
    server {
        listen $1:$2 http2 ${4:+ssl} backlog=4096;
        server_name ${6:-localhost};
        ${4:+ssl_certificate $4; ssl_certificate_key $5;}
        root .;
        index page.html;
        location /old { return 301 https://shop.example/new?token=private; }
        location /small { return 200 hello; }
    }
}
END
PATH=$PATH:/usr/sbin exec nginx -p "$PWD" -c nginx.conf -e stderr
