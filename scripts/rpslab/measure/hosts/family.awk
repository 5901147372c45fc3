# Reads every /proc/PID/stat, and prints those of one leader's session and descendants.
# The command name is dropped, so $1 is the pid and $N is field N+1 of proc_pid_stat(5).
{
    pid = $1
    sub(/^.*\) /, "")
    line[pid] = pid " " $0
    parent[pid] = $2
    if ($4 == leader) ours[pid] = 1
}
END {
    for (pid in line) {
        depth = 0
        for (up = pid; up in parent && !(up in ours) && depth++ < 100; up = parent[up]) {}
        if (up in ours) print line[pid]
    }
}
