package resources

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/image"
)

// ModifyPlan shows ref wherever apply is sure to give it.
func (r *containerImage) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var plan imageModel
	var state *imageModel
	var configured types.String
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("runtime_version"), &configured)...)
	if resp.Diagnostics.HasError() {
		return
	}
	unknown, carried := types.StringUnknown(), types.StringValue(r.runtime.Version)
	present := carried
	if state != nil {
		present = state.RuntimeVersion
	}
	if !checkRuntimeVersion(configured, carried, present, &resp.Diagnostics) {
		return
	}
	plan.ID, plan.Ref, plan.BaseDigest, plan.RuntimeVersion = unknown, unknown, unknown, configured
	switch {
	case configured.IsNull() && present == carried:
		plan.RuntimeVersion = carried
	case configured.IsNull():
		// It depends on whether the image is built again.
		plan.RuntimeVersion = unknown
	}
	if !plan.Base.IsUnknown() {
		limited, cancel := imageDeadline(ctx, &plan, "read")
		defer cancel()
		err := r.predict(limited, &plan, state, !plan.Repository.IsUnknown() && !configured.IsUnknown())
		// A refresh that found the base moved has just read it. Otherwise the same apply may yet create it.
		seen := state != nil && state.Health.ValueString() == baseMoved && plan.BaseDigest.Equal(state.BaseDigest)
		if !seen && (errors.Is(err, image.ErrNotFound) || errors.Is(err, image.ErrDenied)) {
			resp.Diagnostics.AddAttributeWarning(path.Root("base"), "Cannot read the base yet", fmt.Sprintf("Apply will fail unless that changes first: %v.", err))
		} else {
			imageFailed(&resp.Diagnostics, "Cannot plan the image", "read", err)
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, &plan)...)
}

// predict never plans a digest that it took from a tag. Terraform plans again during apply, passes on
// only the configuration and the refreshed state, and fails if a known value differs. So the digest
// comes from one of those two, or is left to apply.
func (r *containerImage) predict(ctx context.Context, plan, state *imageModel, restIsKnown bool) error {
	base, err := image.ParseBase(plan.Base.ValueString())
	if err != nil {
		return err
	}
	if pinned, ok := base.(name.Digest); ok {
		plan.BaseDigest = types.StringValue(pinned.DigestStr())
	} else if state.hasBase(base) {
		plan.BaseDigest = state.BaseDigest
	} else {
		_, err = image.OpenBase(ctx, base)
		return err
	}
	if restIsKnown {
		_, _, err = r.settle(ctx, plan, state)
	}
	return err
}

// settle fills in what is unknown in m. It returns an image to push and where to, or none if the state's will do.
func (r *containerImage) settle(ctx context.Context, m, state *imageModel) (*image.Image, name.Repository, error) {
	base, baseErr := image.ParseBase(m.Base.ValueString())
	repository, err := image.ParseRepository(m.Repository.ValueString())
	if err := errors.Join(baseErr, err); err != nil {
		return nil, repository, err
	}
	if m.BaseDigest.IsUnknown() {
		pinned, err := image.Resolve(ctx, base)
		if err != nil {
			return nil, repository, err
		}
		m.BaseDigest = types.StringValue(pinned.DigestStr())
	}
	if state.serves(m, repository) {
		m.ID, m.Ref, m.RuntimeVersion = imageID(base, state.Ref.ValueString()), state.Ref, state.RuntimeVersion
		return nil, repository, nil
	}
	m.RuntimeVersion = types.StringValue(text(m.RuntimeVersion, r.runtime.Version))
	built, err := r.build(ctx, base.Context().Digest(m.BaseDigest.ValueString()), m.RuntimeVersion.ValueString(), state)
	if err != nil {
		return nil, repository, err
	}
	ref := built.In(repository).Name()
	if !m.Ref.IsUnknown() && m.Ref.ValueString() != ref {
		return nil, repository, fmt.Errorf("the build gave %s, not the planned %s, so the provider's daskd has changed; plan again", ref, m.Ref)
	}
	m.ID, m.Ref = imageID(base, ref), types.StringValue(ref)
	return built, repository, nil
}

// build takes a version of daskd that this provider does not carry from the present image.
func (r *containerImage) build(ctx context.Context, pinned name.Digest, version string, state *imageModel) (*image.Image, error) {
	daskd := image.Packaged(r.runtime)
	if version != daskd.Version && state != nil {
		present, err := state.openPushed(ctx)
		if errors.Is(err, image.ErrNotFound) {
			return nil, fmt.Errorf("daskd %s went with the deleted image, and this provider carries %s; set runtime_version to that, or leave it out",
				version, daskd.Version)
		}
		if err != nil {
			return nil, err
		}
		daskd = present.Daskd()
	}
	base, err := image.OpenBase(ctx, pinned)
	if err != nil {
		return nil, err
	}
	return image.Build(base, daskd)
}

// hasBase reports whether m, which may be nil, names the same base in any spelling.
func (m *imageModel) hasBase(base name.Reference) bool {
	if m == nil {
		return false
	}
	own, err := image.ParseBase(m.Base.ValueString())
	return err == nil && own.Name() == base.Name()
}

// serves reports whether m, which may be nil, already has the image that is wanted.
func (m *imageModel) serves(wanted *imageModel, repository name.Repository) bool {
	return m != nil && m.Health.ValueString() == healthy && m.BaseDigest.Equal(wanted.BaseDigest) &&
		strings.HasPrefix(m.Ref.ValueString(), repository.Name()+"@") &&
		(wanted.RuntimeVersion.IsUnknown() || wanted.RuntimeVersion.Equal(m.RuntimeVersion))
}
