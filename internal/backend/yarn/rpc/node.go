package rpc

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

const nodeProtocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"

// Start has a granted container's NodeManager run something in it. It returns
// before the files are fetched; a failure from then on comes as an Ended.
//
// A container starts only once. After an error it may or may not be running,
// so release it.
func (m *Master) Start(ctx context.Context, c Container, l Launch) error {
	if c.token == nil {
		return fmt.Errorf("%s was not granted to this master", c.ID)
	}
	launch, err := l.message()
	if err != nil {
		return err
	}
	request := wire.Builder{}.Bytes(1, wire.Builder{}.Bytes(1, launch).Text(2, *c.token))
	return m.callNode(ctx, c.Node, "startContainers", request, 3)
}

// Stop has the NodeManager end a container: SIGTERM, and by default SIGKILL
// 250 ms later. It fails for one that never started. Releasing a container
// ends it either way, and without reaching the node.
func (m *Master) Stop(ctx context.Context, c Container) error {
	return m.callNode(ctx, c.Node, "stopContainers", wire.Builder{}.Bytes(1, c.ID.message()), 2)
}

// callNode connects afresh for each call: calls are rare, and so none waits for
// another or uses an outdated token. The answer lists refusals in a field.
func (m *Master) callNode(ctx context.Context, node, method string, request wire.Builder, refusals protowire.Number) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("NodeManager %s: %w", node, err)
		}
	}()
	nodeToken, ok := m.nodeTokens.Load(node)
	if !ok {
		return errors.New("the ResourceManager has given no token for it")
	}
	c, err := connect(ctx, node, nodeProtocol, nodeToken.(token.Token))
	if err != nil {
		return err
	}
	defer c.close()
	answer, err := c.call(ctx, method, request)
	if err != nil {
		return err
	}
	for refusal := range answer.Each(refusals) {
		exception := refusal.Nested(2) // a SerializedExceptionProto
		return &RemoteError{Class: exception.Text(3), Message: exception.Text(1)}
	}
	return answer.Err()
}
