package cluster

import (
	"crypto/ed25519"
	"crypto/tls"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTransportTakesOnlyMembersAndSurvivesThem(t *testing.T) {
	_, ours, _ := ed25519.GenerateKey(nil)
	_, theirs, _ := ed25519.GenerateKey(nil)
	certified := func(authority ed25519.PrivateKey) *tls.Config {
		settings, err := identity(authority)
		must(t, err)
		return settings
	}
	settings, err := transport(config.Cluster{Listen: "127.0.0.1:0"}, certified(ours))
	must(t, err)
	system, sizes := actors.NewSystem(hclog.NewNullLogger()), make(chan int, 1)
	node := remote.NewRemote(system, settings)
	node.Start()
	defer node.Shutdown(false)
	sink := system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if order, ok := ctx.Message().(*wrapperspb.BytesValue); ok {
			sizes <- len(order.Value)
		}
	}))
	dial := func(with credentials.TransportCredentials) remote.RemotingClient {
		conn, err := grpc.NewClient(settings.AdvertisedHost, grpc.WithTransportCredentials(with), grpc.WithNoProxy())
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		return remote.NewRemotingClient(conn)
	}

	bare, foreign := certified(ours), certified(ours)
	bare.Certificates, foreign.Certificates = nil, certified(theirs).Certificates
	for name, c := range map[string]struct {
		with credentials.TransportCredentials
		want codes.Code
	}{
		"no TLS":                        {insecure.NewCredentials(), codes.Unavailable},
		"no certificate":                {credentials.NewTLS(bare), codes.Unavailable},
		"another cluster's certificate": {credentials.NewTLS(foreign), codes.Unavailable},
		"a node of another cluster":     {credentials.NewTLS(certified(theirs)), codes.Unavailable},
		"a member":                      {credentials.NewTLS(certified(ours)), codes.Unimplemented},
	} {
		if _, err := dial(c.with).ListProcesses(t.Context(), &remote.ListProcessesRequest{}); status.Code(err) != c.want {
			t.Errorf("%s got %v", name, err)
		}
	}

	member := dial(credentials.NewTLS(certified(ours)))
	const large = 2 * actors.MaxPrompt
	order, err := proto.Marshal(wrapperspb.Bytes(make([]byte, large)))
	must(t, err)
	send := func(kind string) remote.Remoting_ReceiveClient {
		stream, err := member.Receive(t.Context())
		must(t, err)
		must(t, stream.Send(&remote.RemoteMessage{MessageType: &remote.RemoteMessage_MessageBatch{MessageBatch: &remote.MessageBatch{
			TypeNames: []string{kind}, Targets: []*actor.PID{actor.NewPID(sink.Address, sink.Id)}, Envelopes: []*remote.MessageEnvelope{{MessageData: order}},
		}}}))
		return stream
	}
	if _, err := send("aetheel.FromALaterRelease").Recv(); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a message of an unknown type gave %v", err)
	}
	send("google.protobuf.BytesValue")
	if size := <-sizes; size != large {
		t.Errorf("%d bytes arrived", size)
	}
}
