package resources

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/image"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

var (
	_ resource.ResourceWithConfigure   = (*containerImage)(nil)
	_ resource.ResourceWithImportState = (*containerImage)(nil)
	_ resource.ResourceWithModifyPlan  = (*containerImage)(nil)
)

// The values of an image's health.
const (
	imageMissing = "image_missing"
	baseMoved    = "base_moved"
)

// defaultImageTimeout allows for downloading a base of some gigabytes, which a plan may do too.
const defaultImageTimeout = 30 * time.Minute

const rebuilds = " A change pushes a new image and leaves the old one in place."

// NewImage returns dask_image.
func NewImage() resource.Resource { return &containerImage{} }

// containerImage talks only to registries, so it works whatever the provider's backend is.
type containerImage struct{ runtime backend.Runtime }

type imageModel struct {
	ID             types.String `tfsdk:"id"`
	Base           types.String `tfsdk:"base"`
	Repository     types.String `tfsdk:"repository"`
	RuntimeVersion types.String `tfsdk:"runtime_version"`
	BaseDigest     types.String `tfsdk:"base_digest"`
	Ref            types.String `tfsdk:"ref"`
	Health         types.String `tfsdk:"health"`
	Timeouts       types.Object `tfsdk:"timeouts"`
}

func imageID(base name.Reference, ref string) types.String {
	return types.StringValue(base.String() + "," + ref)
}

func (m *imageModel) openPushed(ctx context.Context) (*image.Pushed, error) {
	ref, err := name.NewDigest(m.Ref.ValueString())
	if err != nil {
		return nil, err
	}
	return image.OpenPushed(ctx, ref)
}

func (*containerImage) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_image"
}

func (r *containerImage) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	if configured, ok := req.ProviderData.(*tf.Backend); ok {
		r.runtime = configured.Runtime
	}
}

func parses[T any](parse func(string) (T, error)) []validator.String {
	return []validator.String{tf.Check(func(text string) error {
		_, err := parse(text)
		return err
	})}
}

func (*containerImage) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "An image for Kubernetes and GKE: any image that has Dask, plus `daskd`, pushed to your registry with no Docker daemon. " +
			"Destroy deletes nothing from the registry, since a cluster may still run the image. See [Images](../guides/images.md).",
		Attributes: attributes{
			"id": schema.StringAttribute{
				MarkdownDescription: "`base` and `ref`, joined by a comma. Import takes it.", Computed: true,
			},
			"base": schema.StringAttribute{
				MarkdownDescription: "An image that has Dask, for `linux/amd64`, `linux/arm64` or both. " +
					"A tag is followed when it moves; a digest pins it." + rebuilds,
				Required: true, Validators: parses(image.ParseBase),
			},
			"repository": schema.StringAttribute{
				MarkdownDescription: "Where to push, with no tag, such as `europe-docker.pkg.dev/my-project/data/dask`." + rebuilds,
				Required:            true, Validators: parses(image.ParseRepository),
			},
			"runtime_version": schema.StringAttribute{
				MarkdownDescription: "The version of `daskd` in the image. Left out, it stays as it is through provider upgrades, " +
					"until another change builds the image anyway. Set it to the provider's version to upgrade at once." + rebuilds,
				Optional: true, Computed: true,
			},
			"base_digest": schema.StringAttribute{
				MarkdownDescription: "The digest that `base` named when it was last read. Apply builds on the one that its plan shows.", Computed: true,
			},
			"ref": schema.StringAttribute{
				MarkdownDescription: "The image, pinned by digest, for the `image` of a cluster or pool. " +
					"When it changes, a cluster that uses it restarts and a pool rolls.",
				Computed: true,
			},
			"health": healthAttribute("the image was deleted (`" + imageMissing + "`) or the base's tag has moved (`" + baseMoved + "`)"),
			"timeouts": timeoutsAttribute(map[string]string{
				"create": "How long the first build and push may take. Default `30m`.",
				"update": "How long a later build and push may take. Default `30m`.",
				"read":   "How long a refresh or a plan may take. A plan that changes `ref` downloads the base. Default `30m`.",
			}),
		},
	}
}

func imageDeadline(ctx context.Context, m *imageModel, operation string) (context.Context, context.CancelFunc) {
	timeout := tf.Timeout(m.Timeouts, operation, defaultImageTimeout)
	if timeout <= 0 {
		// At plan the value may be unknown.
		timeout = defaultImageTimeout
	}
	return context.WithTimeout(ctx, timeout)
}

func imageFailed(diags *diag.Diagnostics, summary, operation string, err error) bool {
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w; if the registry is only slow, raise timeouts.%s", err, operation)
	}
	return tf.Failed(diags, summary, err)
}

func (r *containerImage) apply(ctx context.Context, operation string, m, state *imageModel, diags *diag.Diagnostics) bool {
	if diags.HasError() {
		return false
	}
	ctx, cancel := imageDeadline(ctx, m, operation)
	defer cancel()
	built, repository, err := r.settle(ctx, m, state)
	if built != nil {
		err = built.Push(ctx, repository)
	}
	return !imageFailed(diags, "Cannot "+operation+" the image", operation, err)
}

func (r *containerImage) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m imageModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	if r.apply(ctx, "create", &m, nil, &resp.Diagnostics) {
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
	}
}

func (r *containerImage) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, state imageModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if r.apply(ctx, "update", &m, &state, &resp.Diagnostics) {
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
	}
}

// Read keeps a deleted image in the state. Its repair is then an update that can plan
// the same ref, where a create would plan an unknown one, and so a restart of the cluster.
func (*containerImage) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m imageModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	limited, cancel := imageDeadline(ctx, &m, "read")
	defer cancel()
	if !imageFailed(&resp.Diagnostics, "Cannot read the image", "read", m.refresh(limited, &resp.Diagnostics)) {
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
	}
}

func (m *imageModel) refresh(ctx context.Context, diags *diag.Diagnostics) error {
	importing := m.BaseDigest.IsNull()
	base, err := image.ParseBase(m.Base.ValueString())
	if err != nil {
		return err
	}
	pushed, err := m.openPushed(ctx)
	if err != nil && (importing || !errors.Is(err, image.ErrNotFound)) {
		return err
	}
	latest, err := image.Resolve(ctx, base)
	if errors.Is(err, image.ErrNotFound) && !importing {
		// An error would block the change of base that mends this.
		diags.AddAttributeWarning(path.Root("base"), "The base's tag is gone", fmt.Sprintf("The image keeps its base, %s: %v.", m.BaseDigest.ValueString(), err))
		latest = base.Context().Digest(m.BaseDigest.ValueString())
	} else if err != nil {
		return err
	}
	verified := m.Health.ValueString() == healthy && m.BaseDigest.ValueString() == latest.DigestStr()
	m.BaseDigest = types.StringValue(latest.DigestStr())
	if pushed == nil {
		m.Health = types.StringValue(imageMissing)
		return nil
	}
	m.RuntimeVersion = types.StringValue(pushed.Daskd().Version)
	if verified {
		return nil
	}
	opened, err := image.OpenBase(ctx, latest)
	switch {
	case err == nil && pushed.BuiltOn(opened):
		m.Health = types.StringValue(healthy)
	// The plan reports these, unless the configuration has moved on to another base.
	case err == nil || !importing && (errors.Is(err, image.ErrUnsuitable) || errors.Is(err, image.ErrNotFound)):
		m.Health = types.StringValue(baseMoved)
	default:
		return err
	}
	return nil
}

// Delete leaves the image. Any other resource, workspace or daskctl that built from the
// same base has the same digest, and a registry does not know what still runs it.
func (*containerImage) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

// ImportState needs the base, since its name is kept out of the image, where it would change the digest.
// Read then checks that the image is built on it.
func (*containerImage) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	baseText, refText, _ := strings.Cut(req.ID, ",")
	base, baseErr := image.ParseBase(baseText)
	ref, _ := image.ParseBase(refText)
	pinned, ok := ref.(name.Digest)
	if baseErr != nil || !ok {
		resp.Diagnostics.AddError("Cannot import the image",
			fmt.Sprintf(`%q is not the id of an image; write its base and its ref, like "ghcr.io/dask/dask:2026.8.0,example.com/dask@sha256:...".`, req.ID))
		return
	}
	for attribute, value := range map[string]string{
		"id": imageID(base, pinned.Name()).ValueString(), "base": strings.TrimSpace(baseText), "repository": pinned.Context().Name(), "ref": pinned.Name(),
	} {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(attribute), value)...)
	}
}
