#!/bin/sh
# First boot of each instance. CloudFormation fills in the deadline.
set -eu

# Powering off terminates the instance. A timer on disk outlives the reboots that `shutdown +N`
# does not, and it also looks at the clock after each boot, in case the moment fell within one.
cat >/usr/local/sbin/rpslab-deadline <<'END'
#!/bin/sh
[ "$(date +%s)" -lt "$(date -u -d '${Deadline}' +%s)" ] || systemctl poweroff
END
chmod 755 /usr/local/sbin/rpslab-deadline
cat >/etc/systemd/system/rpslab-deadline.service <<END
[Service]
Type=oneshot
ExecStart=/usr/local/sbin/rpslab-deadline
END
cat >/etc/systemd/system/rpslab-deadline.timer <<END
[Timer]
OnCalendar=$(date -u -d '${Deadline}' '+%F %T') UTC
OnBootSec=10
AccuracySec=1
[Install]
WantedBy=timers.target
END
systemctl daemon-reload
systemctl enable --now rpslab-deadline.timer

# The lab reads this through the EC2 API, so its first connection is already checked. It is
# printed more than once because boot messages can break into a line.
for _ in 1 2 3; do
    echo "rpslab-host-key $(cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub)" >/dev/console
    sleep 1
done
