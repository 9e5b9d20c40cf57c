package rpc

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	macSize     = 10
	trailerSize = 6 // a message type of 1 and the sequence number

	toServer = "client-to-server"
	toClient = "server-to-client"
)

var errBrokenSeal = errors.New("a packet from the server failed its integrity check")

// seal signs, and under privacy encrypts, the packets that go one way on a
// connection (RFC 2831, sections 2.3 and 2.4).
type seal struct {
	signingKey []byte
	sequence   uint32
	cipher     cipher.BlockMode // chained from packet to packet; nil under integrity
}

// seals returns the two directions' seals, or nil when only the login is protected.
func (d *digest) seals() (out, in *seal) {
	if d.protection == authentication {
		return nil, nil
	}
	return d.seal(toServer, cipher.NewCBCEncrypter), d.seal(toClient, cipher.NewCBCDecrypter)
}

func (d *digest) seal(direction string, mode func(cipher.Block, []byte) cipher.BlockMode) *seal {
	s := &seal{signingKey: md5Sum(string(d.sessionKey) + "Digest session key to " + direction + " signing key magic constant")}
	if d.protection == privacy {
		key := md5Sum(string(d.sessionKey) + "Digest H(A1) to " + direction + " sealing key magic constant")
		first, second := desKey(key[:7]), desKey(key[7:14])
		block, _ := des.NewTripleDESCipher(slices.Concat(first, second, first)) // fails only for another key size
		s.cipher = mode(block, key[8:])
	}
	return s
}

// desKey spreads 56 bits over 8 bytes, around the parity bits that DES ignores.
func desKey(packed []byte) []byte {
	bits := binary.BigEndian.Uint64(append([]byte{0}, packed...))
	key := make([]byte, 8)
	for i := range key {
		key[i] = byte(bits>>(49-7*i)) << 1
	}
	return key
}

func (s *seal) wrap(data []byte) []byte {
	var padding []byte
	if s.cipher != nil {
		n := des.BlockSize - (len(data)+macSize)%des.BlockSize
		padding = bytes.Repeat([]byte{byte(n)}, n)
	}
	mac, trailer := s.sign(data)
	body := slices.Concat(data, padding, mac)
	if s.cipher != nil {
		s.cipher.CryptBlocks(body, body)
	}
	return append(body, trailer...)
}

func (s *seal) unwrap(packet []byte) ([]byte, error) {
	size := len(packet) - trailerSize
	if size <= macSize || s.cipher != nil && size%des.BlockSize != 0 {
		return nil, errBrokenSeal
	}
	body := bytes.Clone(packet[:size])
	end := size - macSize
	if s.cipher != nil {
		s.cipher.CryptBlocks(body, body)
		end = max(0, end-int(body[end-1]))
	}
	mac, trailer := s.sign(body[:end])
	if !hmac.Equal(mac, body[size-macSize:]) || !bytes.Equal(trailer, packet[size:]) {
		return nil, errBrokenSeal
	}
	return body[:end], nil
}

// sign uses up one sequence number.
func (s *seal) sign(data []byte) (mac, trailer []byte) {
	trailer = binary.BigEndian.AppendUint32([]byte{0, 1}, s.sequence)
	s.sequence++
	h := hmac.New(md5.New, s.signingKey)
	h.Write(trailer[2:])
	h.Write(data)
	return h.Sum(nil)[:macSize], trailer
}
