package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
)

// routes lists every route, with the roles that may use it. Where an agent may read, the
// handler shows it only what its person began.
func (s *Server) routes() {
	s.api = s.newAPI()
	var (
		anyone    = []api.Role{api.Agent, api.Viewer, api.Approver, api.Admin}
		writers   = []api.Role{api.Agent, api.Admin}
		readers   = []api.Role{api.Viewer, api.Approver, api.Admin}
		approvers = []api.Role{api.Approver, api.Admin}
		admins    = []api.Role{api.Admin}
	)
	route(s, "GET /healthz", "health", "Say whether the server can seal", nil, s.health)
	stream(s, "GET /metrics", "metrics", "Give figures for Prometheus", readers, "text/plain", s.scrape)
	route(s, "GET /v1/me", "me", "Describe the caller's token", anyone, s.me)

	route(s, "POST /v1/specs", "seal", "Seal specs in one session", writers, s.sealSpecs)
	route(s, "POST /v1/writes", "write", "Store a recorder's batch, with its positions", writers, s.write)
	route(s, "POST /v1/positions", "positions", "Read a recorder's positions", writers, s.positions)
	stream(s, "POST /v1/traces", "traces", "Seal the GenAI spans of an OTLP export, in protobuf or JSON", writers, "application/x-protobuf", s.traces)

	route(s, "POST /v1/gated", "gated", "Note that a session's calls are gated from now on", writers, s.gated)
	route(s, "POST /v1/decisions", "decide", "Decide whether a call may run", writers, s.decide)
	route(s, "POST /v1/completions", "complete", "Seal a call and its result", writers, s.complete)
	route(s, "GET /v1/policy", "policy", "Give the policy by which the token's calls are judged", anyone, s.policy)
	route(s, "GET /v1/holds", "holds", "List the calls that wait for a person", anyone, s.holds)
	route(s, "GET /v1/holds/{id}", "hold", "Give one hold, or wait for its answer", anyone, s.hold)
	route(s, "POST /v1/holds/{id}/answer", "answer", "Approve or reject a held call", approvers, s.answer)

	route(s, "POST /v1/actions", "seal-actions", "Seal action capsules", []api.Role{api.Agent, api.Approver, api.Admin}, s.sealActions)
	route(s, "GET /v1/actions/trail", "trail", "Give the tree of action capsules that one is in", anyone, s.trail)
	route(s, "GET /v1/actions/open", "open-actions", "List actions that were never closed or confirmed", anyone, s.openActions)

	route(s, "GET /v1/sessions", "sessions", "List sessions", anyone, s.sessions)
	route(s, "GET /v1/session", "session", "Find a session by name", anyone, s.session)
	route(s, "GET /v1/activity", "activity", "Count calls, failures, stops and tokens over time", readers, s.activity)
	route(s, "GET /v1/capsules", "capsules", "Page through a session's capsules", anyone, s.capsules)
	route(s, "GET /v1/search", "search", "Find text in all sessions", readers, s.search)
	stream(s, "GET /v1/events", "events", "Follow new capsules", anyone, "text/event-stream", s.events)

	route(s, "POST /v1/agents 201", "add-agent", "Store an agent that purser can run", admins, s.addAgent)
	route(s, "GET /v1/agents", "agents", "List stored agents", anyone, s.agents)
	route(s, "GET /v1/agents/{id}", "agent", "Give an agent's settings", anyone, s.agent)
	route(s, "PATCH /v1/agents/{id}", "change-agent", "Store an agent's next version", admins, s.changeAgent)
	route(s, "POST /v1/agents/{id}/archive", "archive-agent", "Allow an agent no more sessions", admins, s.archiveAgent)
	route(s, "GET /v1/agents/{id}/versions", "agent-versions", "List an agent's versions", anyone, s.agentVersions)
	route(s, "POST /v1/sessions 201", "create-session", "Make a session of an agent", writers, s.createSession)
	route(s, "GET /v1/sessions/{id}", "run-session", "Say how a session stands", anyone, s.runSession)
	route(s, "DELETE /v1/sessions/{id} 204", "delete-session", "End a session; its chain stays", writers, s.deleteSession)
	route(s, "POST /v1/sessions/{id}/archive", "archive-session", "End a session, and give it", writers, s.terminate)
	route(s, "POST /v1/sessions/{id}/interrupt", "interrupt", "End the running turn", writers, s.interrupt)
	route(s, "POST /v1/sessions/{id}/events 202", "post-event", "Send a message, which begins a turn", writers, s.post)
	route(s, "GET /v1/sessions/{id}/events", "session-events", "Page through a session's events", anyone, s.sessionEvents)
	stream(s, "GET /v1/sessions/{id}/stream", "session-stream", "Follow a session's events", anyone, "text/event-stream", s.sessionStream)
	stream(s, "GET /v1/sessions/{id}/artifacts/{name}", "artifact", "Fetch an artifact", anyone, "application/octet-stream", s.artifact)

	route(s, "GET /v1/talk", "talk", "Describe the agent that is being talked to, and the call", admins, s.talk)
	s.mux.HandleFunc("GET /v1/talk/socket", s.talkSocket)

	route(s, "GET /v1/checkpoint", "checkpoint", "Give the log's signed head and the public keys", anyone, s.checkpoint)
	route(s, "GET /v1/proofs/inclusion", "inclusion", "Prove that the log has a capsule", anyone, s.inclusion)
	route(s, "GET /v1/proofs/consistency", "consistency", "Prove that the log has only grown", anyone, s.consistency)
	route(s, "GET /v1/log", "log", "Give the head and every chain's entry, from one snapshot", readers, s.snapshot)
	route(s, "GET /v1/log/leaves", "leaves", "Page through the whole log", readers, s.leaves)
	route(s, "GET /v1/log/nodes", "nodes", "Give hashes of the log's tree", readers, s.nodes)
	stream(s, "GET /v1/export", "export", "Export sessions to a file that others can check", readers, "application/octet-stream", s.export)

	route(s, "POST /v1/erasures/plan", "plan-erasure", "List what an erasure would remove", admins, s.planErasure)
	route(s, "POST /v1/erasures", "erase", "Erase what a plan lists", admins, s.erase)
	route(s, "POST /v1/keys/rotate", "rotate", "Sign with a new key from now on", admins, s.rotate)
	route(s, "GET /v1/tokens", "tokens", "List tokens", admins, s.listTokens)
	route(s, "POST /v1/tokens", "create-token", "Make a token", admins, s.createToken)
	route(s, "DELETE /v1/tokens/{id}", "revoke-token", "Revoke a token", admins, s.revokeToken)

	document := sync.OnceValues(s.api.OpenAPI().MarshalJSON)
	s.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		if text, err := document(); err != nil {
			s.refuse(w, err)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(text)
		}
	})
	s.mux.HandleFunc("/", s.elsewhere)
}

func (s *Server) newAPI() huma.API {
	useProblems()
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[api.Spec](), reflect.TypeFor[capsule.Spec]())
	format := huma.Format{Marshal: encode, Unmarshal: decode}
	return humago.New(s.mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0", Info: &huma.Info{Title: "purser", Version: s.Version},
			Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}},
		},
		Formats: map[string]huma.Format{"application/json": format, "json": format}, DefaultFormat: "application/json",
		RejectUnknownQueryParameters: true,
	})
}

type (
	none        struct{}
	body[T any] struct{ Body T }
)

// operation takes a pattern of method, path and, unless it is 200, the status of success.
func (s *Server) operation(pattern, id, summary string, roles []api.Role) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	path, success, _ := strings.Cut(path, " ")
	// Handlers check bodies themselves: huma would decode each twice, and round its numbers.
	// The guard and the door keep the limits of time and size.
	op := huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary, SkipValidateBody: true, MaxBodyBytes: -1, BodyReadTimeout: -1}
	op.DefaultStatus, _ = strconv.Atoi(success)
	if roles != nil {
		op.Security, op.Extensions = []map[string][]string{{"token": {}}}, map[string]any{"x-roles": roles}
		op.Middlewares = huma.Middlewares{s.admit(roles)}
	}
	return op
}

// route adds a route that answers in JSON. With no roles it needs no token.
func route[I, O any](s *Server, pattern, id, summary string, roles []api.Role, handle func(context.Context, *caller, *I) (O, error)) {
	huma.Register(s.api, s.operation(pattern, id, summary, roles), func(ctx context.Context, in *I) (*body[O], error) {
		who := callerOf(ctx)
		out, err := handle(ctx, who, in)
		if err != nil {
			return nil, who.problem(err)
		}
		return &body[O]{out}, nil
	})
}

// A sender writes an answer of its own form.
type sender func(w http.ResponseWriter) error

// stream adds a route whose handler may still refuse, and then returns a sender.
func stream[I any](s *Server, pattern, id, summary string, roles []api.Role, mediaType string, handle func(context.Context, *caller, *I) (sender, error)) {
	op := s.operation(pattern, id, summary, roles)
	op.Responses = map[string]*huma.Response{
		"200":     {Description: "OK", Content: map[string]*huma.MediaType{mediaType: {}}},
		"default": s.api.OpenAPI().Paths["/healthz"].Get.Responses["default"],
	}
	huma.Register(s.api, op, func(ctx context.Context, in *I) (*huma.StreamResponse, error) {
		who := callerOf(ctx)
		send, err := handle(ctx, who, in)
		if err != nil {
			return nil, who.problem(err)
		}
		return &huma.StreamResponse{Body: func(huma.Context) {
			who.Header().Set("Content-Type", mediaType)
			if who.err = send(who); who.err != nil && who.status == 0 {
				who.Header().Del("Content-Disposition")
				s.refuse(who, who.err)
			} else if who.err != nil {
				panic(http.ErrAbortHandler) // so that half an answer does not pass for a whole one
			}
		}}, nil
	})
}

func decode(text []byte, v any) error {
	err := json.Unmarshal(text, v, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	switch wrong, ok := errors.AsType[*json.SemanticError](err); {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("the body is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("%.200s is no member of this request", wrong.JSONPointer)
	case wrong.JSONPointer == "":
		return errors.New("the body is not a JSON object")
	default:
		return fmt.Errorf("%.200s has the wrong type or form", wrong.JSONPointer)
	}
}

// elsewhere answers what no route does.
func (s *Server) elsewhere(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	switch {
	case allowed != nil:
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		s.refuse(w, problem(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or ")))
	case s.Page != nil && !strings.HasPrefix(r.URL.Path, "/v1/") && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		s.Page.ServeHTTP(w, r)
	default:
		s.refuse(w, problem(http.StatusNotFound, "there is no such route; /openapi.json lists them"))
	}
}
