#!/bin/sh
# start.sh HOST PORT WORKERS
set -eu
cat > nginx.conf <<CONF
daemon off;
pid nginx.pid;
error_log stderr crit;
worker_processes $3;
events { worker_connections 8192; }

http {
    access_log off;
    sendfile on;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {
        listen $1:$2 backlog=65535;
        root $(dirname "$0")/www;
        # It connects to the back end for each request, as nginx does unless told otherwise.
        location /app { proxy_pass http://127.0.0.1:9000; }
    }
    server { listen 127.0.0.1:9000 backlog=65535; return 200 "hello\n"; }
}
CONF
exec /usr/sbin/nginx -e stderr -p "$PWD" -c nginx.conf
