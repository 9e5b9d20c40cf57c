package dashboard

import (
	"crypto/tls"
	"embed"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
)

//go:embed page
var embedded embed.FS

// policy keeps the page from any request to the outside, and from ever reading a text as markup.
const policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// daskPolicy allows for Bokeh, which needs inline scripts.
const daskPolicy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'"

// Pages serves the dashboard, in which all links are relative. With a daskPort, it passes dask/ on to Dask's own.
func (r *Recorder) Pages(daskPort int, toDask *tls.Config) http.Handler {
	files, _ := fs.Sub(embedded, "page")
	own := http.NewServeMux()
	own.Handle("GET /", http.FileServerFS(files))
	own.HandleFunc("GET /view", func(w http.ResponseWriter, request *http.Request) {
		v := r.view(window{number(request, "from"), number(request, "to"), number(request, "seconds")})
		v.DaskPages = daskPort != 0
		api.Answer(w, v)
	})
	own.HandleFunc("GET /failure", func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		found, kept := r.failures.find(int(number(request, "id")))
		r.mu.Unlock()
		if !kept {
			http.Error(w, "Later failures have taken its place.", http.StatusNotFound)
			return
		}
		api.Answer(w, found)
	})

	all := http.NewServeMux()
	all.HandleFunc("/", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-store")
		own.ServeHTTP(w, request)
	})
	if daskPort != 0 {
		all.Handle("/dask/", http.StripPrefix("/dask", &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "https", Host: fmt.Sprint("127.0.0.1:", daskPort)})
			},
			ModifyResponse: func(response *http.Response) error {
				response.Header.Set("Content-Security-Policy", daskPolicy)
				return nil
			},
			Transport: &http.Transport{TLSClientConfig: toDask, IdleConnTimeout: time.Minute},
		}))
	}
	return all
}

// number is 0 for a parameter that is absent, or that is no time.
func number(request *http.Request, name string) float64 {
	if value, _ := strconv.ParseFloat(request.URL.Query().Get(name), 64); value >= 0 && value <= math.MaxUint32 {
		return value
	}
	return 0
}
