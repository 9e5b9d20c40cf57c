//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
)

// request is one run of a command.
type request struct {
	Program   string
	Args, Env []string
	Dir, Host string
	// Script is read by qsub, with its caller's rights. It is nil if that failed.
	Script []byte
}

// reply is how a command ends.
type reply struct {
	Stdout, Stderr string
	Code           int
}

func failure(code int, format string, args ...any) reply {
	return reply{Stderr: fmt.Sprintf(format, args...) + "\n", Code: code}
}

// unsupported is the answer to what PBS may well do, but the stand-in does not.
func unsupported(program, what string) reply {
	return failure(2, "%s: the stand-in does not support %s", program, what)
}

func newRequest(program string, args []string) request {
	r := request{Program: program, Args: args, Env: os.Environ()}
	r.Dir, _ = os.Getwd()
	r.Host, _ = os.Hostname()
	if program == "qsub" && len(args) > 0 {
		r.Script, _ = os.ReadFile(args[len(args)-1])
	}
	return r
}

func call(socket, server string, r request) reply {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return unreachable(server, r.Program)
	}
	defer conn.Close()
	var answer reply
	if json.NewEncoder(conn).Encode(r) != nil || json.NewDecoder(conn).Decode(&answer) != nil {
		return unreachable(server, r.Program)
	}
	return answer
}

func unreachable(server, program string) reply {
	if program == "qdel" {
		return failure(162, "Connection refused\nCouldn't connect to cluster: %s", server)
	}
	answer := failure(162, "Connection refused\n%s: cannot connect to server %s (errno=15010)", program, server)
	if program == "qstat" {
		answer.Code = 255
	}
	return answer
}
