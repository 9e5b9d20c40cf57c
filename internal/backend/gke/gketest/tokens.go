package gketest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2/jws" //nolint:staticcheck // It reads what the same module's JWT flow writes.
	"google.golang.org/genproto/googleapis/rpc/code"
)

// Account owns the key, and may impersonate only OtherAccount.
const (
	Account      = "tester@" + Project + ".iam.gserviceaccount.com"
	OtherAccount = "deployer@" + Project + ".iam.gserviceaccount.com"
)

// accountKey is shared by all servers, because making one is slow.
var accountKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

type grant struct {
	account string
	expiry  time.Time
}

// Key is the JSON of a service account key that only this server accepts.
func (s *Server) Key() string {
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(accountKey()))})
	return string(must(json.Marshal(map[string]string{
		"type": "service_account", "project_id": Project, "client_email": Account,
		"private_key_id": "1", "private_key": string(private), "token_uri": s.url + "/token",
	})))
}

// KeyFile is the path of a file that holds Key.
func (s *Server) KeyFile() string { return filepath.Join(s.dir, "key.json") }

// AccessToken issues a token for Account.
func (s *Server) AccessToken() string {
	token, _ := s.issue(Account)
	return token
}

// SetTokenLifetime applies to tokens issued from now on, in whole seconds; at first it is
// an hour. The oauth2 library renews 10 s early, so at 10 s or less each request gets a new token.
func (s *Server) SetTokenLifetime(lifetime time.Duration) {
	s.locked(func() { s.tokenLifetime = max(lifetime.Truncate(time.Second), time.Second) })
}

// ExpireTokens ends all tokens issued so far, without their holders knowing.
func (s *Server) ExpireTokens() {
	s.locked(func() {
		for token := range s.tokens {
			s.tokens[token] = grant{}
		}
	})
}

// TokensIssued counts all tokens so far.
func (s *Server) TokensIssued() (count int) {
	s.locked(func() { count = len(s.tokens) })
	return count
}

// LastAccount is whose token was last accepted.
func (s *Server) LastAccount() (account string) {
	s.locked(func() { account = s.lastAccount })
	return account
}

func (s *Server) issue(account string) (token string, lifetime time.Duration) {
	token = "gketest." + rand.Text()
	s.locked(func() {
		lifetime = s.tokenLifetime
		s.tokens[token] = grant{account, time.Now().Add(lifetime)}
	})
	return token, lifetime
}

func (s *Server) authenticated(r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer || !time.Now().Before(s.tokens[token].expiry) {
		return false
	}
	s.lastAccount = s.tokens[token].account
	return true
}

func (s *Server) routeTokens(mux *http.ServeMux) {
	mux.HandleFunc("POST /token", s.exchangeAssertion)
	mux.HandleFunc("POST /v1/projects/-/serviceAccounts/{call}", s.generateAccessToken)
}

func (s *Server) exchangeAssertion(w http.ResponseWriter, r *http.Request) {
	assertion := r.FormValue("assertion")
	claims, err := jws.Decode(assertion)
	switch {
	case err != nil || claims.Iss != Account || jws.Verify(assertion, &accountKey().PublicKey) != nil:
		writeJSON(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "Invalid grant: account not found"})
	case !strings.Contains(claims.Scope, "auth/cloud-platform"):
		writeJSON(w, http.StatusBadRequest, object{"error": "invalid_scope"})
	default:
		token, lifetime := s.issue(Account)
		writeJSON(w, http.StatusOK, object{"access_token": token, "token_type": "Bearer", "expires_in": int(lifetime.Seconds())})
	}
}

func (s *Server) generateAccessToken(w http.ResponseWriter, r *http.Request) {
	switch {
	case !s.authenticated(r):
		errUnauthenticated.write(w)
	case r.PathValue("call") != OtherAccount+":generateAccessToken":
		refuse(code.Code_PERMISSION_DENIED, "Permission 'iam.serviceAccounts.getAccessToken' denied on resource (or it may not exist).").write(w)
	default:
		token, lifetime := s.issue(OtherAccount)
		writeJSON(w, http.StatusOK, object{"accessToken": token, "expireTime": time.Now().Add(lifetime).UTC().Format(time.RFC3339)})
	}
}
