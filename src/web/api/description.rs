//! `/openapi.json`, put together from the notes on the handlers.

use actix_web::web::Json;
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, RefOr, Response,
        path::{Operation, ParameterIn},
        security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{orders, sales};
use crate::{
    domain::{Key, PageSize},
    web::{caller::GUEST_COOKIE, operation, problem::ProblemBody},
};

#[derive(OpenApi)]
#[openapi(
    paths(
        sales::create,
        sales::list,
        sales::show,
        sales::change,
        sales::delete,
        sales::audit,
        orders::buy,
        orders::list,
        orders::show,
        orders::pay,
        orders::cancel,
        operation::alive,
        operation::ready,
        operation::metrics,
    ),
    components(schemas(ProblemBody, Key, PageSize))
)]
struct Api;

pub async fn openapi() -> Json<openapi::OpenApi> {
    let mut api = Api::openapi();

    let components = api.components.get_or_insert_default();
    components.add_security_scheme(
        "operator",
        SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
    );
    components.add_security_scheme(
        "guest",
        SecurityScheme::ApiKey(ApiKey::Cookie(ApiKeyValue::new(GUEST_COOKIE))),
    );

    for (route, path) in &mut api.paths.paths {
        if route.starts_with("/api") {
            let methods = [
                &mut path.get,
                &mut path.post,
                &mut path.patch,
                &mut path.delete,
            ];
            methods.into_iter().flatten().for_each(add_problems);
        }
    }
    Json(api)
}

/// Adds the refusals that follow from what a handler takes, and gives every refusal its body.
fn add_problems(operation: &mut Operation) {
    let takes = |place| {
        let mut parameters = operation.parameters.iter().flatten();
        parameters.any(|it| matches!(it, RefOr::T(it) if it.parameter_in == place))
    };
    let (id, query) = (takes(ParameterIn::Path), takes(ParameterIn::Query));
    let (body, caller) = (
        operation.request_body.is_some(),
        operation.security.is_some(),
    );
    let problems = [
        (
            body,
            "400",
            "`invalid_request`: the body is not a JSON object",
        ),
        (caller, "401", "`unauthorized`"),
        (caller, "403", "`forbidden`"),
        (id, "404", "`not_found`"),
        (body, "413", "`invalid_request`: the body is too long"),
        (
            body,
            "415",
            "`invalid_request`: the body is not sent as `application/json`",
        ),
        (
            body || query,
            "422",
            "`invalid_request`: a value is missing, unknown or not allowed",
        ),
        (caller, "429", "`rate_limited`: a guest asked too often"),
        (
            true,
            "503",
            "`busy`: this request changed nothing. `outcome_unknown`: repeat the request",
        ),
    ];

    let responses = &mut operation.responses.responses;
    for (_, status, meaning) in problems.into_iter().filter(|(applies, ..)| *applies) {
        responses
            .entry(status.into())
            .or_insert(Response::new(meaning).into());
    }
    for (status, response) in responses {
        if let (false, RefOr::T(response)) = (status.starts_with('2'), response) {
            let body = Content::new(Some(Ref::from_schema_name("Problem")));
            response
                .content
                .insert("application/problem+json".into(), body.into());
        }
    }
}
