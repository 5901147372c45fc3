# Loads that reach machine-wide limits. In Perl, since the guest has no Python.
use strict;
use warnings;
use IO::Socket::INET;

my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 50) or die $!;

# A client, and a server that has written as much of this reply as its buffers take.
sub reply {
    my ($bytes) = @_;
    my $client = IO::Socket::INET->new('127.0.0.1:' . $listener->sockport) or die $!;
    my $server = $listener->accept or die $!;
    $server->blocking(0);
    syswrite $server, 'x' x $bytes;
    return [$client, $server];
}

sub transfer {
    my $connection = reply(30_000);
    sysread $connection->[0], my $received, 30_000;
}

sub unread_replies {
    my @connections = map { reply(1_000_000) } 1 .. 40;
    for my $connection (@connections[0 .. 5]) {
        1 while syswrite $connection->[1], 'x' x 100_000;
        close $connection->[1];
        # The kernel counts orphans ten times a second, but not on an idle CPU.
        my $start = (times)[0];
        1 while (times)[0] < $start + 0.1;
    }
}

sub many_peers {
    my $socket = IO::Socket::INET->new(Proto => 'udp', Blocking => 0) or die $!;
    send $socket, 'x', 0, pack_sockaddr_in(9, inet_aton("192.0.2.$_")) for 10 .. 49;
}

main->can($ARGV[0])->();
