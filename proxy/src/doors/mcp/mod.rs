//! MCP at `/mcp`, for agents. `door` admits a request, `tools` answers it, and `ask` runs its SQL
//! through the gateway, so an agent's call is rewritten and audited as any client's query is.
//! `resource` tells a client where to get a token.

mod ask;
mod door;
mod resource;
mod tools;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::gateway::Gateway;
use ask::Caller;

const INSTRUCTIONS: &str = "Read-only SQL in PostgreSQL's dialect, over the data that your user \
    may see. Start with list_datasets and describe_dataset. Prefer a dataset's measures to \
    aggregates of your own. Masked values are not the stored ones, and filters see them as masked.";

pub(crate) fn routes(gateway: Arc<Gateway>) -> Router {
    // No state is kept between requests, so any replica can answer. `door` checks origins.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let config = config
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_max_request_body_bytes(1 << 20);
    let service =
        StreamableHttpService::new(|| Ok(Tools), Arc::new(NeverSessionManager::default()), config);
    Router::new()
        .route_service("/mcp", service)
        .route_layer(axum::middleware::from_fn_with_state(Arc::clone(&gateway), door::admit))
        .route(resource::PATH, get(resource::metadata))
        .route(&format!("{}/mcp", resource::PATH), get(resource::metadata))
        .with_state(gateway)
}

struct Tools;

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pactgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool =
            |(name, description, schema): (&'static str, &'static str, serde_json::Value)| {
                let schema = Arc::new(schema.as_object().cloned().unwrap_or_default());
                Tool::new(name, description, schema)
                    .with_annotations(ToolAnnotations::new().read_only(true))
            };
        Ok(ListToolsResult::with_all_items(tools::all().into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = context
            .extensions
            .get::<axum::http::request::Parts>()
            .and_then(|parts| parts.extensions.get::<Caller>());
        let caller = caller
            .ok_or_else(|| ErrorData::invalid_request("the request is not authenticated", None))?;
        let arguments = request.arguments.unwrap_or_default().into();
        let answer = tokio::select! {
            answer = tools::call(caller, &request.name, arguments) => answer,
            () = context.ct.cancelled() => {
                return Err(ErrorData::internal_error("the call was cancelled", None));
            }
        };
        let failed = |error: pactgate_sql::error::SqlError| {
            CallToolResult::structured_error(serde_json::json!({
                "sqlstate": error.state.as_str(),
                "message": error.message,
                "hint": error.hint,
            }))
        };
        Ok(answer.map_or_else(failed, CallToolResult::structured).into())
    }
}
